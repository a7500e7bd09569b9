<?php

declare(strict_types=1);

namespace Drupal\access_events_api;

use Drupal\access_events_api\Schedule\ScheduleStorage;
use Drupal\Component\Plugin\PluginManagerInterface;
use Drupal\Core\Config\ConfigFactoryInterface;
use Drupal\Core\Datetime\DrupalDateTime;
use Drupal\Core\Entity\EntityTypeManagerInterface;
use Drupal\Core\Extension\ModuleHandlerInterface;
use Drupal\recurring_events\Entity\EventSeries;
use Drupal\recurring_events\EventCreationService;

/**
 * Keeps the instances of a series in step with its default revision.
 *
 * Recurring Events needs help in three places. It expands a rule in the zone of
 * whoever saves, it rebuilds instances only for a published series, and it
 * passes the state of a pending revision on to the live instances.
 */
final class Occurrences {

  /**
   * Whether the save under way must leave the instances alone.
   */
  private bool $frozen = FALSE;

  /**
   * The schedule that each series being saved had before, keyed by ID.
   *
   * @var array<int|string, array>
   */
  private array $previous = [];

  public function __construct(
    private readonly ScheduleStorage $schedules,
    private readonly EventCreationService $creation,
    private readonly PluginManagerInterface $creators,
    private readonly EntityTypeManagerInterface $entityTypeManager,
    private readonly ConfigFactoryInterface $configFactory,
    private readonly ModuleHandlerInterface $moduleHandler,
  ) {}

  /**
   * Expands the rule of a series in the event's own time zone.
   *
   * @return array|null
   *   Dates as Recurring Events takes them, or NULL to keep its own.
   */
  public function inOwnZone(EventSeries $series): ?array {
    $schedule = $this->schedules->isManaged($series) ? $this->schedules->read($series) : NULL;
    if ($schedule?->rule === NULL) {
      return NULL;
    }
    $dates = [];
    foreach ($schedule->rule->occurrences($schedule->zone) as [$start, $end]) {
      $dates[$start->format('r')] = [
        'start_date' => DrupalDateTime::createFromTimestamp($start->getTimestamp(), 'UTC'),
        'end_date' => DrupalDateTime::createFromTimestamp($end->getTimestamp(), 'UTC'),
      ];
    }
    return $dates;
  }

  /**
   * Saves a revision of a series without touching any instance.
   */
  public function saveWithout(EventSeries $series): void {
    // With no change of dates in sight, Recurring Events only visits this list.
    $series->set('event_instances', []);
    $this->frozen = TRUE;
    try {
      $series->save();
    }
    finally {
      $this->frozen = FALSE;
    }
  }

  /**
   * Tells whether saveWithout() is under way.
   */
  public function areFrozen(): bool {
    return $this->frozen;
  }

  /**
   * Notes the schedule that the existing instances were built from.
   */
  public function beforeSave(EventSeries $series): void {
    if (!$series->isNew() && !$this->frozen && $this->schedules->isManaged($series)) {
      $stored = $this->entityTypeManager->getStorage('eventseries')->loadUnchanged($series->id());
      $this->previous[$series->id()] = $this->schedules->read($stored)->toArray();
    }
  }

  /**
   * Rebuilds the instances if the schedule changed and nothing else will.
   */
  public function afterUpdate(EventSeries $series): void {
    $previous = $this->previous[$series->id()] ?? NULL;
    unset($this->previous[$series->id()]);
    if ($previous === NULL || !$series->isDefaultRevision() || $previous === $this->schedules->read($series)->toArray()) {
      return;
    }
    // Recurring Events does not notice a change of time zone alone.
    $original = method_exists($series, 'getOriginal') ? $series->getOriginal() : $series->original;
    $noticed = $this->creation->checkForOriginalRecurConfigChanges($series, $original);
    if ($noticed && ($series->isPublished() || !$series->hasField('moderation_state'))) {
      return;
    }

    // The site chooses the plugin, for instance to keep registrations.
    $creator = $this->creators->createInstance($this->configFactory->get('recurring_events.eventseries.config')->get('creator_plugin'));
    $creators = $this->creators;
    $this->moduleHandler->alter('recurring_events_event_instance_creator_plugin', $creator, $creators, $series);
    $creator->processInstances($series);
    // The computed list still holds the instances that were just deleted.
    $series->set('event_instances', []);

    if (!$noticed) {
      $saved = $this->entityTypeManager->getStorage('eventseries')->loadUnchanged($series->id());
      foreach ($saved->get('event_instances')->referencedEntities() as $instance) {
        if ($this->creation->updateInstanceStatus($instance, $saved)) {
          $instance->save();
        }
      }
    }
  }

}
