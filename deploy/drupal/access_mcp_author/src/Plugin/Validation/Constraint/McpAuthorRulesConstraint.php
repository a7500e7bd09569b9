<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\Plugin\Validation\Constraint;

use Drupal\Core\StringTranslation\TranslatableMarkup;
use Drupal\Core\Validation\Attribute\Constraint;
use Symfony\Component\Validator\Constraint as SymfonyConstraint;

/**
 * Holds a node written by a service account to the rules for authors.
 */
#[Constraint(
  id: 'McpAuthorRules',
  label: new TranslatableMarkup('MCP author rules', [], ['context' => 'Validation']),
  type: ['entity'],
)]
final class McpAuthorRulesConstraint extends SymfonyConstraint {

  /**
   * The message for a state that is closed to authors.
   */
  public string $stateMessage = 'The service account cannot save content as @state. Set moderation_state to one of: @allowed.';

}
