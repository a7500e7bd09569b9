<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\Controller;

use Drupal\access_mcp_author\ActingContext;
use Drupal\Core\DependencyInjection\AutowireTrait;
use Drupal\Core\DependencyInjection\ContainerInjectionInterface;
use Symfony\Component\HttpFoundation\JsonResponse;

/**
 * Tells the MCP server who the acting user is on this site.
 */
final class ActingUserController implements ContainerInjectionInterface {

  use AutowireTrait;

  public function __construct(
    private readonly ActingContext $acting,
  ) {}

  /**
   * Describes the acting user.
   */
  public function show(): JsonResponse {
    $user = $this->acting->requireUser();
    return new JsonResponse([
      'uid' => (int) $user->id(),
      'uuid' => $user->uuid(),
      'name' => $user->getAccountName(),
      'admin' => $this->acting->isAdmin(),
      'api_version' => StatusController::API_VERSION,
    ]);
  }

}
