<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Occurrence;

use Drupal\access_events_api\Schedule\ScheduleStorage;
use Drupal\access_mcp_author\Moderation;
use Drupal\Core\Entity\EntityTypeManagerInterface;
use Drupal\Core\Field\FieldConfigInterface;
use Drupal\recurring_events\Entity\EventInstance;
use Drupal\recurring_events\Entity\EventSeries;

/**
 * Compares the instances of a series with its schedule.
 *
 * Recurring Events records neither which date an instance was made for, nor who
 * changed it. Whatever the schedule would not have made counts as a staff edit.
 */
final class OccurrenceReader {

  public function __construct(
    private readonly EntityTypeManagerInterface $entityTypeManager,
    private readonly ScheduledDates $scheduled,
    private readonly ScheduleStorage $schedules,
    private readonly Moderation $moderation,
  ) {}

  /**
   * Works out what the schedule of $changed does to the default revision.
   */
  public function rescheduling(EventSeries $stored, EventSeries $changed): Rescheduling {
    return new Rescheduling(
      $this->read($stored),
      $this->schedules->read($stored)->zone,
      $this->scheduled->of($changed),
      $this->schedules->read($changed)->zone,
    );
  }

  /**
   * Returns the occurrences of a default revision, deleted ones included.
   *
   * @return \Drupal\access_events_api\Occurrence\Occurrence[]
   *   The occurrences, in order.
   */
  public function read(EventSeries $series): array {
    $instances = $this->instances($series);
    $registrants = $this->registrants($series);
    $vacant = $this->scheduled->of($series);
    $dates = array_map($this->dates(...), $instances);
    $cancelled = array_filter($instances, fn (EventInstance $one): bool => $this->isCancelled($one, $series));
    $origins = $this->origins($dates, $vacant, $cancelled, $this->schedules->read($series)->zone);
    $blank = $this->entityTypeManager->getStorage('eventinstance')->create(['type' => $series->bundle()]);

    $all = array_map(static fn (array $pair): Occurrence => new Occurrence($pair, $pair, NULL, [], FALSE, TRUE), array_values($vacant));
    foreach ($instances as $id => $instance) {
      $origin = $origins[$id] ?? NULL;
      // A new schedule leaves cancelled instances where they are, and keeps
      // those with registrants. So their dates are no sign of an edit.
      $is_left_behind = isset($cancelled[$id]) || ($origin === NULL && isset($registrants[$id]));
      $edited = ($origin != $dates[$id] && !$is_left_behind) || $this->hasOwnContent($instance, $series, $blank);
      $all[] = new Occurrence($dates[$id], $origin, $instance, $registrants[$id] ?? [], $edited, isset($cancelled[$id]));
    }
    usort($all, static fn (Occurrence $one, Occurrence $other): int => $one->dates <=> $other->dates);
    return $all;
  }

  /**
   * Returns the instances of a series, by ID.
   *
   * @return \Drupal\recurring_events\Entity\EventInstance[]
   *   Default revisions.
   */
  public function instances(EventSeries $series): array {
    return $this->entityTypeManager->getStorage('eventinstance')->loadByProperties(['eventseries_id' => $series->id()]);
  }

  /**
   * Returns the IDs of the registrants of a series, by the ID of the instance.
   */
  public function registrants(EventSeries $series): array {
    if (!$this->entityTypeManager->hasDefinition('registrant')) {
      return [];
    }
    $rows = $this->entityTypeManager->getStorage('registrant')->getAggregateQuery()
      ->accessCheck(FALSE)
      ->condition('eventseries_id', $series->id())
      ->groupBy('eventinstance_id')
      ->groupBy('id')
      ->sort('id')
      ->execute();
    $registrants = [];
    foreach ($rows as $row) {
      $registrants[(int) $row['eventinstance_id']][] = (int) $row['id'];
    }
    return $registrants;
  }

  /**
   * Names the field by which an instance follows the state of its series.
   */
  public function stateField(EventInstance $instance, EventSeries $series): ?string {
    $own = $this->moderation->workflow($instance)?->id();
    return match ($own) {
      NULL => 'status',
      $this->moderation->workflow($series)?->id() => 'moderation_state',
      default => NULL,
    };
  }

  /**
   * Finds the scheduled dates that each instance was made for.
   *
   * @param array $dates
   *   The start and end of each instance, by ID.
   * @param array $vacant
   *   The scheduled dates. Those that find an instance are removed.
   * @param array $cancelled
   *   The cancelled instances, by ID. Each stands only for a date on its day.
   * @param \DateTimeZone $zone
   *   The schedule's time zone.
   *
   * @return array
   *   Scheduled dates by ID. A moved instance gets the nearest that is vacant.
   */
  private function origins(array $dates, array &$vacant, array $cancelled, \DateTimeZone $zone): array {
    $origins = [];
    foreach ($dates as $id => $pair) {
      $key = Occurrence::key($pair);
      if (isset($vacant[$key])) {
        $origins[$id] = $vacant[$key];
        unset($vacant[$key]);
      }
    }
    $distances = [];
    foreach (array_diff_key($dates, $origins) as $id => $pair) {
      $day = (new Slot($pair, $zone))->day;
      foreach ($vacant as $key => $scheduled) {
        if (!isset($cancelled[$id]) || (new Slot($scheduled, $zone))->day === $day) {
          $distances["$id $key"] = abs($pair[0]->getTimestamp() - $scheduled[0]->getTimestamp());
        }
      }
    }
    asort($distances);
    foreach (array_keys($distances) as $candidate) {
      [$id, $key] = explode(' ', $candidate);
      if (isset($vacant[$key]) && !isset($origins[$id])) {
        $origins[$id] = $vacant[$key];
        unset($vacant[$key]);
      }
    }
    return $origins;
  }

  /**
   * Returns the start and end of an instance.
   */
  private function dates(EventInstance $instance): array {
    $date = $instance->get('date');
    return [
      ScheduleStorage::fromStorage($date->value ?? '@0'),
      ScheduleStorage::fromStorage($date->end_value ?? $date->value ?? '@0'),
    ];
  }

  /**
   * Tells whether an instance has a value, a translation or a draft of its own.
   */
  private function hasOwnContent(EventInstance $instance, EventSeries $series, EventInstance $blank): bool {
    foreach ($instance->getFieldDefinitions() as $name => $definition) {
      if ($name === 'body' || $definition instanceof FieldConfigInterface) {
        $value = $instance->get($name);
        $is_copied = $series->hasField($name) && $value->equals($series->get($name));
        if (!$value->isEmpty() && !$is_copied && !$value->equals($blank->get($name))) {
          return TRUE;
        }
      }
    }
    return !$instance->isLatestRevision() || array_diff_key($instance->getTranslationLanguages(), $series->getTranslationLanguages());
  }

  /**
   * Tells whether staff have taken an instance off the site.
   */
  private function isCancelled(EventInstance $instance, EventSeries $series): bool {
    $field = $this->stateField($instance, $series);
    return !$instance->isPublished()
      && ($series->isPublished() || ($field !== NULL && $instance->get($field)->value != $series->get($field)->value));
  }

}
