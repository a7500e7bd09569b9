<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\Access;

use Drupal\access_mcp_author\ActingContext;
use Drupal\Core\Access\AccessResult;
use Drupal\Core\Access\AccessResultInterface;
use Drupal\Core\Routing\Access\AccessInterface;
use Drupal\Core\Session\AccountInterface;

/**
 * Keeps a route for service accounts.
 */
final class ServiceAccountCheck implements AccessInterface {

  public const REQUIREMENT = '_access_mcp_service_account';

  public function __construct(
    private readonly ActingContext $acting,
  ) {}

  /**
   * Checks access.
   */
  public function access(AccountInterface $account): AccessResultInterface {
    return AccessResult::allowedIf($this->acting->isServiceAccount($account))->setCacheMaxAge(0);
  }

}
