<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\Access;

use Drupal\access_mcp_author\ActingContext;
use Drupal\access_mcp_author\Settings;
use Drupal\Core\Access\AccessResult;
use Drupal\Core\Database\Connection;
use Drupal\Core\Database\Query\AlterableInterface;
use Drupal\Core\Database\Query\SelectInterface;
use Drupal\Core\Session\AccountInterface;

/**
 * Lets lists find the acting user's drafts, and nobody else's.
 */
final class ListPolicy {

  /**
   * The subset of each entity type that JSON:API filters may search.
   *
   * Users are included so that a filter can name an owner or a coordinator
   * without the permission to read profiles. The values are JSON:API's own,
   * whose constants differ between Drupal 10 and 11.
   */
  private const SUBSETS = [
    'node' => 'filter_among_all',
    'user' => 'filter_among_enabled',
  ];

  public function __construct(
    private readonly ActingContext $acting,
    private readonly Settings $settings,
    private readonly Connection $database,
  ) {}

  /**
   * Widens JSON:API's filters, which otherwise skip all unpublished nodes.
   *
   * @return array<string, \Drupal\Core\Access\AccessResultInterface>
   *   Access results, keyed by subset.
   */
  public function filterAccess(string $entity_type_id, AccountInterface $account): array {
    if (!isset(self::SUBSETS[$entity_type_id])) {
      return [];
    }
    $result = $this->acting->isServiceAccount($account)
      ? AccessResult::allowedIf($this->acting->user() !== NULL)->setCacheMaxAge(0)
      : AccessResult::neutral()->cachePerPermissions();
    return [self::SUBSETS[$entity_type_id] => $result];
  }

  /**
   * Narrows a node query to what the acting user may see.
   *
   * Entity access alone would drop other people's drafts after paging. That
   * leaves short pages, and tells the caller which drafts match a filter.
   */
  public function restrict(AlterableInterface $query): void {
    if (!$query instanceof SelectInterface || !$query->hasTag('node_access') || !$this->acting->isServiceAccount()) {
      return;
    }
    $visible = $query->orConditionGroup()->condition('mcp_node.status', 1);
    $user = $this->acting->user();
    $bundles = $this->settings->names('bundles');
    if ($user !== NULL && $bundles) {
      $drafts = $query->andConditionGroup()->condition('mcp_node.type', $bundles, 'IN');
      if (!$this->acting->isAdmin()) {
        $drafts->condition('mcp_node.uid', $user->id());
      }
      $visible->condition($drafts);
    }
    $query->exists($this->database->select('node_field_data', 'mcp_node')
      ->fields('mcp_node', ['nid'])
      ->where('[mcp_node].[nid] = [base_table].[nid]')
      ->condition($visible));
  }

}
