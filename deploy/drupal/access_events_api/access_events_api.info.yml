name: 'MCP Events API'
type: module
description: 'Lets a service account manage draft events on behalf of the user named in X-Acting-User.'
package: 'Web services'
core_version_requirement: ^10.3 || ^11
dependencies:
  - access_mcp_author:access_mcp_author
  - recurring_events:recurring_events
