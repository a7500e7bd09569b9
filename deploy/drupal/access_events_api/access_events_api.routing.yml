access_events_api.add:
  path: '/api/events/manage'
  methods: [POST]
  defaults:
    _controller: '\Drupal\access_events_api\Controller\EventController::add'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true

access_events_api.mine:
  path: '/api/events/manage/mine'
  methods: [GET]
  defaults:
    _controller: '\Drupal\access_events_api\Controller\EventController::mine'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true

access_events_api.show:
  path: '/api/events/manage/{id}'
  methods: [GET]
  defaults:
    _controller: '\Drupal\access_events_api\Controller\EventController::show'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true

access_events_api.update:
  path: '/api/events/manage/{id}'
  methods: [PATCH]
  defaults:
    _controller: '\Drupal\access_events_api\Controller\EventController::update'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true

access_events_api.delete:
  path: '/api/events/manage/{id}'
  methods: [DELETE]
  defaults:
    _controller: '\Drupal\access_events_api\Controller\EventController::delete'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true

access_events_api.impact:
  path: '/api/events/manage/{id}/impact'
  methods: [GET, POST]
  defaults:
    _controller: '\Drupal\access_events_api\Controller\EventController::impact'
  requirements:
    _access_mcp_service_account: 'TRUE'
    _format: 'json'
  options:
    _auth: [key_auth]
    no_cache: true
