<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\EventSubscriber;

use Drupal\access_mcp_author\Access\EntityPolicy;
use Drupal\access_mcp_author\Access\ServiceAccountCheck;
use Drupal\access_mcp_author\ActingContext;
use Drupal\access_mcp_author\Refusal;
use Drupal\access_mcp_author\WriteLock;
use Drupal\Core\Access\AccessResultInterface;
use Drupal\Core\Routing\RouteMatch;
use Drupal\Core\Session\AccountInterface;
use Drupal\jsonapi\ResourceType\ResourceType;
use Drupal\node\NodeInterface;
use Symfony\Component\EventDispatcher\EventSubscriberInterface;
use Symfony\Component\HttpFoundation\Request;
use Symfony\Component\HttpKernel\Event\ControllerArgumentsEvent;
use Symfony\Component\HttpKernel\Exception\AccessDeniedHttpException;
use Symfony\Component\HttpKernel\Exception\NotFoundHttpException;
use Symfony\Component\HttpKernel\KernelEvents;

/**
 * Confines a service account's writes to whole nodes, each under a lock.
 *
 * Relationship routes, file uploads, forms and other entity types are refused
 * here whatever permissions the account has been given.
 */
final class WriteGuardSubscriber implements EventSubscriberInterface {

  public const REVISION_HEADER = 'X-Expected-Revision';

  private const NODE_ROUTES = '/^jsonapi\.[^.]+\.(collection\.post|individual\.(patch|delete))$/';

  public function __construct(
    private readonly ActingContext $acting,
    private readonly EntityPolicy $policy,
    private readonly WriteLock $lock,
    private readonly AccountInterface $currentUser,
  ) {}

  /**
   * {@inheritdoc}
   */
  public static function getSubscribedEvents(): array {
    return [KernelEvents::CONTROLLER_ARGUMENTS => ['onController', -100]];
  }

  /**
   * Refuses the write, or wraps its controller.
   */
  public function onController(ControllerArgumentsEvent $event): void {
    $request = $event->getRequest();
    if (!$event->isMainRequest() || $request->isMethodSafe() || !$this->acting->isServiceAccount()) {
      return;
    }
    $match = RouteMatch::createFromRequest($request);
    if ($match->getRouteObject()?->hasRequirement(ServiceAccountCheck::REQUIREMENT)) {
      return;
    }
    $type = $request->attributes->get('resource_type');
    if (!$type instanceof ResourceType || $type->getEntityTypeId() !== 'node' || !preg_match(self::NODE_ROUTES, $match->getRouteName())) {
      throw new AccessDeniedHttpException('The service account cannot write through this route.');
    }

    $controller = $event->getController();
    $event->setController(function (mixed ...$arguments) use ($request, $type, $controller): mixed {
      $node = $request->attributes->get('entity');
      return $this->lock->run($node ?? $this->acting->requireUser(), function () use ($request, $type, $node, $controller, $arguments): mixed {
        $this->check($request, $type, $node);
        try {
          return $controller(...$arguments);
        }
        catch (NotFoundHttpException $e) {
          // The node itself was found, so this is an unknown tag or group.
          throw Refusal::invalid($e->getMessage());
        }
      });
    });
  }

  /**
   * Makes the checks that must hold at the moment of writing.
   */
  private function check(Request $request, ResourceType $type, ?NodeInterface $node): void {
    // The policy is asked directly: 'bypass node access' skips access hooks.
    if ($node === NULL) {
      $this->enforce($this->policy->createAccess($type->getBundle(), $this->currentUser));
      return;
    }
    // Core finds a node by UUID alone, whatever type the URL names.
    if ($node->bundle() !== $type->getBundle()) {
      throw new NotFoundHttpException('There is no content of this type with this ID.');
    }
    $this->enforce($this->policy->access($node, $request->isMethod('DELETE') ? 'delete' : 'update', $this->currentUser));

    $latest = $this->lock->latest($node, $request->headers->get(self::REVISION_HEADER));
    // Routing loaded the node before the lock was held.
    if ($latest->isDefaultRevision() && WriteLock::token($latest) !== WriteLock::token($node)) {
      throw Refusal::stale();
    }
  }

  /**
   * Throws unless access is allowed.
   */
  private function enforce(AccessResultInterface $access): void {
    if (!$access->isAllowed()) {
      throw new AccessDeniedHttpException((string) $access->getReason());
    }
  }

}
