<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author;

use Drupal\Core\Entity\ContentEntityInterface;

/**
 * The tag, group and sharing rules that nodes and events have in common.
 *
 * A rule whose field the bundle lacks does not apply.
 */
final class ContentRules {

  public function __construct(
    private readonly ActingContext $acting,
    private readonly Settings $settings,
  ) {}

  /**
   * Checks what a write changes. Values that staff set earlier may stay.
   *
   * @param \Drupal\Core\Entity\ContentEntityInterface $entity
   *   The entity as it would be saved.
   * @param \Drupal\Core\Entity\ContentEntityInterface|null $before
   *   The revision being edited, or NULL for a new entity.
   * @param int $min_tags
   *   The fewest tags allowed.
   *
   * @return array<string, string>
   *   A message for each field at fault.
   */
  public function check(ContentEntityInterface $entity, ?ContentEntityInterface $before, int $min_tags): array {
    return $this->checkTags($entity, $before, $min_tags)
      + $this->checkGroups($entity, $before)
      + $this->checkSharing($entity, $before);
  }

  /**
   * Checks the number of tags. Core checks that they exist.
   */
  private function checkTags(ContentEntityInterface $entity, ?ContentEntityInterface $before, int $min): array {
    $field = $this->settings->name('tag_field');
    if (!$this->changes($entity, $before, $field)) {
      return [];
    }
    $max = $this->settings->number('max_tags');
    $tags = $this->values($entity, $field);
    $count = count($tags);
    if ($count < $min || $count > $max) {
      return [$field => "Choose $min to $max tags, not $count."];
    }
    return count(array_unique($tags)) < $count ? [$field => 'Each tag can be used only once.'] : [];
  }

  /**
   * Checks that the acting user coordinates each group being added.
   */
  private function checkGroups(ContentEntityInterface $entity, ?ContentEntityInterface $before): array {
    $field = $this->settings->name('group_field');
    if (!$this->changes($entity, $before, $field) || $this->acting->isAdmin()) {
      return [];
    }
    $uid = (string) $this->acting->user()?->id();
    $kept = $this->values($before, $field);
    $refused = [];
    foreach ($entity->get($field)->referencedEntities() as $group) {
      $coordinators = $this->values($group, $this->settings->name('coordinator_field'));
      if (!in_array((string) $group->id(), $kept, TRUE) && !in_array($uid, $coordinators, TRUE)) {
        $refused[] = $group->access('view label') ? $group->label() : $group->uuid();
      }
    }
    return $refused ? [$field => 'The acting user is not a coordinator of: ' . implode(', ', $refused) . '.'] : [];
  }

  /**
   * Checks that sharing with a group has a group to share with.
   */
  private function checkSharing(ContentEntityInterface $entity, ?ContentEntityInterface $before): array {
    $sharing = $this->settings->name('sharing_field');
    $groups = $this->settings->name('group_field');
    $options = array_intersect($this->values($entity, $sharing), $this->settings->names('group_sharing_options'));
    if (!$options || $this->values($entity, $groups)) {
      return [];
    }
    // JSON:API drops violations on fields that were not sent, so blame the one
    // that changed.
    foreach ([$sharing, $groups] as $field) {
      if ($this->changes($entity, $before, $field)) {
        return [$field => 'These sharing options need a group: ' . implode(', ', $options) . '.'];
      }
    }
    return [];
  }

  /**
   * Tells whether the field exists and this write gives it a new value.
   */
  private function changes(ContentEntityInterface $entity, ?ContentEntityInterface $before, string $field): bool {
    return $entity->hasField($field)
      && ($before === NULL || $this->values($entity, $field) !== $this->values($before, $field));
  }

  /**
   * Returns the main property of each item of a field, as strings.
   */
  private function values(?ContentEntityInterface $entity, string $field): array {
    if (!$entity?->hasField($field)) {
      return [];
    }
    $items = $entity->get($field);
    $property = $items->getFieldDefinition()->getFieldStorageDefinition()->getMainPropertyName();
    return array_map('strval', array_column($items->getValue(), $property));
  }

}
