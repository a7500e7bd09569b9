<?php

declare(strict_types=1);

namespace Drupal\access_events_api;

use Drupal\access_mcp_author\Refusal;
use Drupal\Component\Uuid\Uuid;

/**
 * The body of a POST or a PATCH, checked for its outer shape only.
 */
final class EventRequest {

  private function __construct(
    public readonly ?string $uuid,
    public readonly ?string $revision,
    public readonly ?string $state,
    public readonly array $fields,
    public readonly ?array $schedule,
  ) {}

  /**
   * Reads the body of a POST.
   */
  public static function forCreate(string $json): self {
    return self::parse($json, 'uuid');
  }

  /**
   * Reads the body of a PATCH.
   */
  public static function forUpdate(string $json): self {
    $request = self::parse($json, 'revision');
    if (!$request->editsContent() && $request->state === NULL) {
      throw Refusal::malformed('Give fields, a schedule or a moderation_state to change.');
    }
    return $request;
  }

  /**
   * Tells whether the request changes more than the moderation state.
   */
  public function editsContent(): bool {
    return $this->fields !== [] || $this->schedule !== NULL;
  }

  /**
   * Reads a body, which may have one member besides the common ones.
   */
  private static function parse(string $json, string $extra): self {
    $body = json_decode($json, TRUE, 16);
    if (!Input::isObject($body)) {
      throw Refusal::malformed('The body must be a JSON object.');
    }
    foreach ($body as $key => $value) {
      $fits = match ($key) {
        'fields', 'schedule' => Input::isObject($value),
        'moderation_state', $extra => is_string($value),
        default => throw Refusal::malformed("$key: Unexpected member."),
      };
      if (!$fits && $value !== NULL) {
        throw Refusal::malformed("$key: Wrong JSON type.");
      }
    }
    $uuid = isset($body['uuid']) ? strtolower($body['uuid']) : NULL;
    if ($uuid !== NULL && (strlen($uuid) !== 36 || !Uuid::isValid($uuid))) {
      throw Refusal::invalid('uuid: Expected a UUID.');
    }
    return new self($uuid, $body['revision'] ?? NULL, $body['moderation_state'] ?? NULL, $body['fields'] ?? [], $body['schedule'] ?? NULL);
  }

}
