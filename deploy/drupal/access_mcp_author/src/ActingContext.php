<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author;

use Drupal\Core\Database\Connection;
use Drupal\Core\Entity\EntityTypeManagerInterface;
use Drupal\Core\Session\AccountInterface;
use Drupal\user\EntityOwnerInterface;
use Drupal\user\UserInterface;
use Symfony\Component\HttpFoundation\RequestStack;

/**
 * Knows whether a request comes from a service account, and for whom.
 */
final class ActingContext {

  public const HEADER = 'X-Acting-User';

  public const SERVICE_PERMISSION = 'act for other users';

  public const ADMIN_PERMISSION = 'manage any content through mcp';

  /**
   * The user found for each request, or FALSE.
   *
   * Keyed by request, so that a long-lived worker never carries a user over.
   *
   * @var \WeakMap<\Symfony\Component\HttpFoundation\Request, \Drupal\user\UserInterface|false>
   */
  private \WeakMap $users;

  public function __construct(
    private readonly AccountInterface $currentUser,
    private readonly RequestStack $requestStack,
    private readonly EntityTypeManagerInterface $entityTypeManager,
    private readonly Connection $database,
    private readonly Settings $settings,
  ) {
    $this->users = new \WeakMap();
  }

  /**
   * Tells whether an account, by default the current one, acts for others.
   *
   * Administrators hold every permission implicitly and must keep their own
   * identity, so only a role that lists the permission counts.
   */
  public function isServiceAccount(?AccountInterface $account = NULL): bool {
    $account ??= $this->currentUser;
    if ($account->isAnonymous()) {
      return FALSE;
    }
    foreach ($this->entityTypeManager->getStorage('user_role')->loadMultiple($account->getRoles()) as $role) {
      if (!$role->isAdmin() && $role->hasPermission(self::SERVICE_PERMISSION)) {
        return TRUE;
      }
    }
    return FALSE;
  }

  /**
   * Returns the acting user, if a service account named an active one.
   */
  public function user(): ?UserInterface {
    $name = $this->header();
    if ($name === '' || !$this->isServiceAccount()) {
      return NULL;
    }
    $request = $this->requestStack->getMainRequest();
    $this->users[$request] ??= $this->find($name) ?? FALSE;
    return $this->users[$request] ?: NULL;
  }

  /**
   * Returns the acting user, or refuses the request.
   */
  public function requireUser(): UserInterface {
    return $this->user() ?? throw $this->refusal();
  }

  /**
   * Explains why there is no acting user.
   */
  public function refusal(): Refusal {
    return $this->header() === ''
      ? new Refusal(400, 'missing_acting_user', 'The X-Acting-User header is required.')
      : new Refusal(403, 'unknown_user', 'X-Acting-User does not name an active user.');
  }

  /**
   * Tells whether the acting user may manage everyone's content.
   */
  public function isAdmin(): bool {
    return $this->user()?->hasPermission(self::ADMIN_PERMISSION) ?? FALSE;
  }

  /**
   * Tells whether the acting user owns the entity or is an admin.
   */
  public function mayManage(EntityOwnerInterface $entity): bool {
    $user = $this->user();
    return $user !== NULL && ((int) $entity->getOwnerId() === (int) $user->id() || $this->isAdmin());
  }

  /**
   * Returns the header's value, or an empty string.
   */
  private function header(): string {
    return trim($this->requestStack->getMainRequest()?->headers->get(self::HEADER) ?? '');
  }

  /**
   * Finds the one active person with this name, ignoring case.
   */
  private function find(string $name): ?UserInterface {
    if (!mb_check_encoding($name, 'UTF-8')) {
      return NULL;
    }
    $field = $this->settings->name('user_field');
    $storage = $this->entityTypeManager->getStorage('user');
    // Unlike "=", LIKE ignores case on every database and field type.
    $ids = $storage->getQuery()->accessCheck(FALSE)->condition($field, $this->database->escapeLike($name), 'LIKE')->execute();

    // Some collations also ignore accents, which would match another person.
    $matches = array_filter($storage->loadMultiple($ids), static fn (UserInterface $user): bool => in_array(
      mb_strtolower($name),
      array_map('mb_strtolower', array_column($user->get($field)->getValue(), 'value')),
      TRUE,
    ));
    if (count($matches) !== 1) {
      return NULL;
    }
    $user = reset($matches);
    return $user->isActive() && !$this->isServiceAccount($user) ? $user : NULL;
  }

}
