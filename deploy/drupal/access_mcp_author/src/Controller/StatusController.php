<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\Controller;

use Drupal\access_mcp_author\RequiredPermissions;
use Drupal\access_mcp_author\Settings;
use Drupal\Core\Config\ConfigFactoryInterface;
use Drupal\Core\DependencyInjection\AutowireTrait;
use Drupal\Core\DependencyInjection\ContainerInjectionInterface;
use Drupal\Core\Entity\EntityTypeBundleInfoInterface;
use Drupal\Core\Extension\ModuleHandlerInterface;
use Drupal\Core\Session\AccountInterface;
use Symfony\Component\HttpFoundation\JsonResponse;

/**
 * Reports set-up faults that a client could otherwise find only by writing.
 */
final class StatusController implements ContainerInjectionInterface {

  use AutowireTrait;

  /**
   * Rises when the modules gain something that the MCP server relies on.
   */
  public const API_VERSION = 2;

  public function __construct(
    private readonly Settings $settings,
    private readonly RequiredPermissions $permissions,
    private readonly AccountInterface $currentUser,
    private readonly ConfigFactoryInterface $configFactory,
    private readonly EntityTypeBundleInfoInterface $bundleInfo,
    private readonly ModuleHandlerInterface $moduleHandler,
  ) {}

  /**
   * Describes the set-up.
   */
  public function show(): JsonResponse {
    $missing = array_filter($this->permissions->all(), fn (string $name): bool => !$this->currentUser->hasPermission($name));
    $bundles = array_intersect($this->settings->names('bundles'), array_keys($this->bundleInfo->getBundleInfo('node')));
    return new JsonResponse([
      'api_version' => self::API_VERSION,
      'read_only' => (bool) $this->configFactory->get('jsonapi.settings')->get('read_only'),
      'missing_permissions' => array_values($missing),
      'bundles' => array_values($bundles),
      'events' => $this->moduleHandler->moduleExists('access_events_api'),
    ]);
  }

}
