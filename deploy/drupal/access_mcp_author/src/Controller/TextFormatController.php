<?php

declare(strict_types=1);

namespace Drupal\access_mcp_author\Controller;

use Drupal\access_mcp_author\Refusal;
use Drupal\Core\DependencyInjection\AutowireTrait;
use Drupal\Core\DependencyInjection\ContainerInjectionInterface;
use Drupal\Core\Entity\EntityTypeManagerInterface;
use Symfony\Component\HttpFoundation\JsonResponse;
use Symfony\Component\HttpFoundation\Request;

/**
 * Tells the MCP server what a text format shows, so that previews can match.
 */
final class TextFormatController implements ContainerInjectionInterface {

  use AutowireTrait;

  public function __construct(
    private readonly EntityTypeManagerInterface $entityTypeManager,
  ) {}

  /**
   * Describes a format that the service account may use.
   */
  public function show(Request $request): JsonResponse {
    $name = $request->query->all()['name'] ?? NULL;
    $format = is_string($name) ? $this->entityTypeManager->getStorage('filter_format')->load($name) : NULL;
    if (!$format?->status() || !$format->access('use')) {
      throw Refusal::invalid('The service account may use no text format of that name. The operator must check text_format in the content model.');
    }
    $filters = $format->filters();
    $is_on = static fn (string $id): bool => $filters->has($id) && $filters->get($id)->status;
    $allowed = $format->getHtmlRestrictions()['allowed'] ?? NULL;
    return new JsonResponse([
      'allowed' => $allowed === NULL ? NULL : (object) array_map($this->attributes(...), array_diff_key($allowed, ['*' => TRUE])),
      'escapes_html' => $is_on('filter_html_escape'),
      'local_images_only' => $is_on('filter_html_image_secure'),
    ]);
  }

  /**
   * Lists the attributes that an element may have with any value.
   */
  private function attributes(array|bool $restrictions): array {
    return is_array($restrictions) ? array_keys($restrictions, TRUE, TRUE) : ($restrictions ? ['*'] : []);
  }

}
