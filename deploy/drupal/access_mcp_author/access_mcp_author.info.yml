name: 'MCP Author'
type: module
description: 'Lets a service account write drafts on behalf of the user named in X-Acting-User, and nothing more.'
package: 'Web services'
core_version_requirement: ^10.3 || ^11
dependencies:
  - drupal:jsonapi
  - drupal:node
  - drupal:user
  - key_auth:key_auth
