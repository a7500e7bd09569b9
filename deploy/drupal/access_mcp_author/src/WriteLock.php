<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author;

use Drupal\Core\Database\Connection;
use Drupal\Core\Entity\EditorialContentEntityBase;
use Drupal\Core\Entity\EntityInterface;
use Drupal\Core\Entity\EntityTypeManagerInterface;

/**
 * Makes checking a revision and writing the next one a single step.
 */
final class WriteLock {

  public function __construct(
    private readonly Connection $database,
    private readonly EntityTypeManagerInterface $entityTypeManager,
  ) {}

  /**
   * Returns the string that identifies the state of a revision.
   */
  public static function token(EditorialContentEntityBase $revision): string {
    return $revision->getRevisionId() . ':' . $revision->getChangedTime();
  }

  /**
   * Runs a write in a transaction that holds an entity's row.
   *
   * @param \Drupal\Core\Entity\EntityInterface $entity
   *   The entity being changed or, for a create, its future owner.
   * @param callable $write
   *   The write. If it throws, nothing is stored.
   *
   * @return mixed
   *   What the write returns.
   */
  public function run(EntityInterface $entity, callable $write): mixed {
    $type = $entity->getEntityType();
    $transaction = $this->database->startTransaction();
    try {
      // An update that changes nothing locks the row on every database, even
      // SQLite, which has no SELECT FOR UPDATE. It must precede any read.
      $this->database->update($type->getBaseTable())
        ->fields([$type->getKey('uuid') => $entity->uuid()])
        ->condition($type->getKey('id'), $entity->id())
        ->execute();
      return $write();
    }
    catch (\Throwable $e) {
      $transaction->rollBack();
      throw $e;
    }
  }

  /**
   * Reads the latest revision past the caches, for use inside run().
   *
   * @param \Drupal\Core\Entity\EntityInterface $entity
   *   Any revision of the entity.
   * @param string|null $expected
   *   The token that the latest revision must have, if any.
   *
   * @return \Drupal\Core\Entity\EditorialContentEntityBase
   *   The latest revision.
   */
  public function latest(EntityInterface $entity, ?string $expected): EditorialContentEntityBase {
    $storage = $this->entityTypeManager->getStorage($entity->getEntityTypeId());
    $storage->resetCache([$entity->id()]);
    $revision_id = $storage->getLatestRevisionId($entity->id());
    if ($revision_id === NULL) {
      throw new Refusal(404, 'not_found', 'The item has been deleted.');
    }
    $latest = $storage->loadRevision($revision_id);
    if ($expected !== NULL && $expected !== self::token($latest)) {
      throw Refusal::stale();
    }
    return $latest;
  }

}
