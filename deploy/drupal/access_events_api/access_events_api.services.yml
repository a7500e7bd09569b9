services:
  _defaults:
    autowire: true

  Drupal\access_events_api\EventPresenter: ~
  Drupal\access_events_api\EventRepository: ~
  Drupal\access_events_api\EventStates: ~
  Drupal\access_events_api\EventValidator: ~
  Drupal\access_events_api\EventWriter: ~
  Drupal\access_events_api\FieldMapper: ~
  Drupal\access_events_api\Schedule\ScheduleStorage: ~
  Drupal\access_events_api\Occurrences:
    arguments:
      $creation: '@recurring_events.event_creation_service'
      $creators: '@plugin.manager.event_instance_creator'
