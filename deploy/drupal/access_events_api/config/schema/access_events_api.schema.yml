access_events_api.settings:
  type: config_object
  label: 'MCP Events API settings'
  mapping:
    bundle:
      type: string
      label: 'Event series type'
    min_tags:
      type: integer
      label: 'Fewest tags on an event'
    max_occurrences:
      type: integer
      label: 'Most occurrences of one event'
    timezone_field:
      type: string
      label: 'Field in which the site keeps the time zone of an event'
    writable_fields:
      type: sequence
      label: 'Fields that the API reads and writes'
      sequence:
        type: string
        label: 'Field'
