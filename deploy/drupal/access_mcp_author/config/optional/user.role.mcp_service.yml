langcode: en
status: true
dependencies:
  module:
    - access_mcp_author
    - key_auth
    - system
id: mcp_service
label: 'MCP service'
weight: 10
is_admin: false
permissions:
  - 'access content'
  - 'act for other users'
  - 'use key authentication'
