<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author;

use Symfony\Component\HttpKernel\Exception\HttpException;

/**
 * A refused request: a status, a stable error code and a message for people.
 */
final class Refusal extends HttpException {

  public function __construct(int $status, public readonly string $error, string $message) {
    parent::__construct($status, $message);
  }

  /**
   * Refuses a request that is not shaped as the API expects.
   */
  public static function malformed(string $message): self {
    return new self(400, 'bad_request', $message);
  }

  /**
   * Refuses content that breaks a rule.
   */
  public static function invalid(string $message): self {
    return new self(422, 'validation_error', $message);
  }

  /**
   * Refuses a write based on a revision that is no longer the latest.
   */
  public static function stale(): self {
    return new self(409, 'stale', 'The item has changed since it was read.');
  }

}
