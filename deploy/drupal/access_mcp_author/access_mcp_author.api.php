<?php

/**
 * @file
 * Hooks provided by the MCP Author module.
 */

declare(strict_types=1);

/**
 * Names further permissions that the service account needs.
 *
 * @return string[]
 *   Permissions that /api/mcp/status reports when they are missing.
 */
function hook_access_mcp_author_permissions(): array {
  return ['view media'];
}
