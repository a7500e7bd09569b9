access_mcp_author.acting_user:
  path: '/api/mcp/acting-user'
  methods: [GET]
  defaults:
    _controller: '\Drupal\access_mcp_author\Controller\ActingUserController::show'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true

access_mcp_author.status:
  path: '/api/mcp/status'
  methods: [GET]
  defaults:
    _controller: '\Drupal\access_mcp_author\Controller\StatusController::show'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true

access_mcp_author.text_format:
  path: '/api/mcp/text-format'
  methods: [GET]
  defaults:
    _controller: '\Drupal\access_mcp_author\Controller\TextFormatController::show'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true
