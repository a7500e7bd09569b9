<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\EventSubscriber;

use Drupal\access_mcp_author\Access\ServiceAccountCheck;
use Drupal\access_mcp_author\ActingContext;
use Drupal\access_mcp_author\Refusal;
use Drupal\Core\Routing\RouteObjectInterface;
use Drupal\Core\Session\AccountInterface;
use Drupal\Core\Site\MaintenanceModeEvents;
use Symfony\Component\EventDispatcher\EventSubscriberInterface;
use Symfony\Component\HttpFoundation\JsonResponse;
use Symfony\Component\HttpKernel\Event\ExceptionEvent;
use Symfony\Component\HttpKernel\Event\RequestEvent;
use Symfony\Component\HttpKernel\Exception\AccessDeniedHttpException;
use Symfony\Component\HttpKernel\KernelEvents;

/**
 * Answers refusals on the service account's own routes in one JSON shape.
 */
final class RefusalSubscriber implements EventSubscriberInterface {

  public function __construct(
    private readonly AccountInterface $currentUser,
  ) {}

  /**
   * {@inheritdoc}
   */
  public static function getSubscribedEvents(): array {
    return [
      // Before Basic Auth turns a denial into its own challenge.
      KernelEvents::EXCEPTION => ['onException', 100],
      // Before the User module redirects to the front page.
      MaintenanceModeEvents::MAINTENANCE_MODE_REQUEST => ['onMaintenance', -800],
    ];
  }

  /**
   * Renders a refusal or a denial of access.
   */
  public function onException(ExceptionEvent $event): void {
    $exception = $event->getThrowable();
    if ($exception instanceof AccessDeniedHttpException) {
      // Key Auth treats a wrong key as an anonymous visit.
      $exception = $this->currentUser->isAnonymous()
        ? new Refusal(401, 'unauthorized', 'The API key is missing or wrong.')
        : new Refusal(403, 'forbidden', sprintf("The account needs its API key and a role with the '%s' permission.", ActingContext::SERVICE_PERMISSION));
    }
    if ($exception instanceof Refusal) {
      $this->respond($event, $exception);
    }
  }

  /**
   * Renders maintenance mode.
   */
  public function onMaintenance(RequestEvent $event): void {
    $this->respond($event, new Refusal(503, 'maintenance', 'The site is under maintenance.'), ['Retry-After' => '10']);
  }

  /**
   * Sets the response, if the route is one for service accounts.
   */
  private function respond(RequestEvent $event, Refusal $refusal, array $headers = []): void {
    if ($event->getRequest()->attributes->get(RouteObjectInterface::ROUTE_OBJECT)?->hasRequirement(ServiceAccountCheck::REQUIREMENT)) {
      $body = ['error' => $refusal->error, 'message' => $refusal->getMessage()];
      $event->setResponse(new JsonResponse($body, $refusal->getStatusCode(), $headers));
    }
  }

}
