<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\PageCache;

use Drupal\access_mcp_author\ActingContext;
use Drupal\Core\PageCache\RequestPolicyInterface;
use Symfony\Component\HttpFoundation\Request;

/**
 * Keeps service accounts out of the dynamic page cache.
 *
 * That cache varies by account, and here one account stands for many people.
 */
final class DenyServiceAccount implements RequestPolicyInterface {

  public function __construct(
    private readonly ActingContext $acting,
  ) {}

  /**
   * {@inheritdoc}
   */
  public function check(Request $request): ?string {
    return $this->acting->isServiceAccount() ? self::DENY : NULL;
  }

}
