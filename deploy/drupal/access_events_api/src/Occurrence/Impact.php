<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Occurrence;

use Drupal\access_events_api\Schedule\ScheduleStorage;
use Drupal\access_mcp_author\Refusal;
use Drupal\recurring_events\Entity\EventSeries;

/**
 * Describes what a change of schedule or a deletion loses, and refuses losses.
 */
final class Impact {

  public function __construct(
    private readonly OccurrenceReader $reader,
    private readonly ScheduleStorage $schedules,
  ) {}

  /**
   * Describes what the schedule of $changed does to the default revision.
   */
  public function ofSchedule(EventSeries $stored, EventSeries $changed): array {
    $change = $this->reader->rescheduling($stored, $changed);
    $schedule = $this->schedules->read($changed);
    return [
      'schedule' => $schedule->toArray(),
      'occurrences' => $schedule->format($change->dates()),
      'affected' => $this->affected($changed, $change->fates),
    ];
  }

  /**
   * Describes what goes with a series. The token identifies all of that.
   */
  public function ofDeletion(EventSeries $series): array {
    $exists = static fn (Occurrence $one): bool => $one->instance !== NULL;
    $lost = static fn (Occurrence $one): array => [$one, Rescheduling::LOST];
    $affected = $this->affected($series, array_map($lost, array_filter($this->reader->read($series), $exists)));
    $registrants = array_merge(...$this->reader->registrants($series));
    return [
      'schedule' => $this->schedules->read($series)->toArray(),
      'occurrences' => [],
      'affected' => $affected,
      'registrations' => count($registrants),
      'token' => $affected || $registrants ? hash('sha256', json_encode([$affected, $registrants])) : NULL,
    ];
  }

  /**
   * Refuses a schedule that would lose a registration or a staff edit.
   */
  public function checkSchedule(EventSeries $stored, EventSeries $changed): void {
    $obstacles = $this->reader->rescheduling($stored, $changed)->obstacles();
    if ($obstacles) {
      $starts = array_column($this->schedules->read($stored)->format(array_column($obstacles, 'dates')), 'start');
      throw new Refusal(409, 'would_lose', 'That schedule would lose or misplace the registrations, staff edits or cancellations of: ' . implode(', ', $starts) . '.');
    }
  }

  /**
   * Refuses a deletion whose losses are not those that were confirmed.
   */
  public function checkDeletion(EventSeries $series, ?string $confirmed): void {
    $token = $this->ofDeletion($series)['token'];
    if ($token !== NULL && $token !== $confirmed) {
      throw new Refusal(409, 'would_lose', 'The event has registrations or staff edits whose loss was not confirmed. Preview the deletion again.');
    }
  }

  /**
   * Describes the occurrences that hold something, given with their fates.
   */
  private function affected(EventSeries $series, array $fates): array {
    $schedule = $this->schedules->read($series);
    $affected = [];
    foreach ($fates as [$occurrence, $fate]) {
      if ($occurrence->holdsSomething()) {
        $affected[] = $schedule->format([$occurrence->dates])[0] + [
          'fate' => $fate,
          'registrations' => count($occurrence->registrants),
          'edited' => $occurrence->edited,
          'cancelled' => $occurrence->cancelled,
        ];
      }
    }
    return $affected;
  }

}
