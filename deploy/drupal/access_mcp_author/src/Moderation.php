<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author;

use Drupal\content_moderation\ModerationInformationInterface;
use Drupal\Core\Entity\ContentEntityInterface;
use Drupal\workflows\WorkflowInterface;

/**
 * The part of a workflow open to authors. Content Moderation is optional.
 */
final class Moderation {

  public function __construct(
    private readonly Settings $settings,
    private readonly ?ModerationInformationInterface $information,
  ) {}

  /**
   * Returns the entity's workflow, if it has one.
   */
  public function workflow(ContentEntityInterface $entity): ?WorkflowInterface {
    return $this->bundleWorkflow($entity->getEntityTypeId(), $entity->bundle());
  }

  /**
   * Returns a bundle's workflow, if it has one.
   */
  public function bundleWorkflow(string $entity_type_id, string $bundle): ?WorkflowInterface {
    return $this->information?->getWorkflowForEntityTypeAndBundle($entity_type_id, $bundle);
  }

  /**
   * Returns the states in which the service account may save.
   *
   * A configured state that would publish or replace the live revision is left
   * out, so that no setting can open a way to publish.
   *
   * @return string[]
   *   State IDs.
   */
  public function authorStates(WorkflowInterface $workflow): array {
    $type = $workflow->getTypePlugin();
    return array_values(array_filter(
      [$this->settings->name('draft_state'), $this->settings->name('review_state')],
      static fn (string $id): bool => $type->hasState($id)
        && !$type->getState($id)->isPublishedState()
        && !$type->getState($id)->isDefaultRevisionState(),
    ));
  }

  /**
   * Returns the permissions for every transition into an author's state.
   *
   * @return string[]
   *   Permissions; none for an unmoderated bundle.
   */
  public function transitionPermissions(string $entity_type_id, string $bundle): array {
    $workflow = $this->bundleWorkflow($entity_type_id, $bundle);
    $permissions = [];
    foreach ($workflow?->getTypePlugin()->getTransitions() ?? [] as $transition) {
      if (in_array($transition->to()->id(), $this->authorStates($workflow), TRUE)) {
        $permissions[] = "use {$workflow->id()} transition {$transition->id()}";
      }
    }
    return $permissions;
  }

}
