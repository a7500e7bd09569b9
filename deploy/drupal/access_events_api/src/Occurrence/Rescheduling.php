<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Occurrence;

/**
 * What a new schedule does to each occurrence of a series. It saves nothing.
 */
final class Rescheduling {

  public const KEPT = 'kept';

  public const MOVED = 'moved';

  public const LOST = 'lost';

  public const UNCLEAR = 'unclear';

  /**
   * Each occurrence, its fate, and its new dates if it moves.
   *
   * @var array<array{\Drupal\access_events_api\Occurrence\Occurrence, string, array|null}>
   */
  public readonly array $fates;

  /**
   * The dates that need a new instance, by their key.
   */
  private array $added;

  /**
   * Works out the fates.
   *
   * @param \Drupal\access_events_api\Occurrence\Occurrence[] $occurrences
   *   The present occurrences.
   * @param \DateTimeZone $oldZone
   *   The present schedule's time zone.
   * @param array $wanted
   *   Each start and end of the new schedule, by Occurrence::key().
   * @param \DateTimeZone $newZone
   *   The new schedule's time zone.
   */
  public function __construct(
    array $occurrences,
    private readonly \DateTimeZone $oldZone,
    private readonly array $wanted,
    private readonly \DateTimeZone $newZone,
  ) {
    $this->added = $wanted;
    foreach ($occurrences as $occurrence) {
      unset($this->added[Occurrence::key($occurrence->dates)]);
      if ($occurrence->scheduled !== NULL) {
        unset($this->added[Occurrence::key($occurrence->scheduled)]);
      }
    }
    $targets = $this->targets($occurrences);
    $fates = [];
    foreach ($occurrences as $id => $occurrence) {
      $key = $targets[$id] ?? NULL;
      $fate = $this->fate($occurrence, $key !== NULL, array_key_exists($id, $targets));
      $fates[] = [$occurrence, $fate, $fate === self::MOVED ? $wanted[$key] : NULL];
    }
    $this->fates = $fates;
    $this->added = array_diff_key($this->added, array_flip(array_filter($targets)));
  }

  /**
   * Returns the dates that need a new instance.
   */
  public function added(): array {
    return array_values($this->added);
  }

  /**
   * Returns the dates that take place afterwards, in order.
   */
  public function dates(): array {
    $dates = $this->added();
    foreach ($this->fates as [$occurrence, $fate, $target]) {
      if (!$occurrence->cancelled && ($fate !== self::LOST || $occurrence->holdsSomething())) {
        $dates[] = $target ?? $occurrence->dates;
      }
    }
    sort($dates);
    return $dates;
  }

  /**
   * Returns the occurrences that the change would lose or might misplace.
   *
   * @return \Drupal\access_events_api\Occurrence\Occurrence[]
   *   Those that hold something. A cancelled one can leave the schedule.
   */
  public function obstacles(): array {
    $obstacles = [];
    foreach ($this->fates as [$occurrence, $fate]) {
      if ($fate === self::UNCLEAR || ($fate === self::LOST && $occurrence->holdsSomething() && !$occurrence->cancelled)) {
        $obstacles[] = $occurrence;
      }
    }
    return $obstacles;
  }

  /**
   * Returns the new times of the occurrences, as DayPairing::$targets has them.
   */
  private function targets(array $occurrences): array {
    $scheduled = array_filter($occurrences, static fn (Occurrence $one): bool => $one->scheduled !== NULL);
    // A one-off event is the same event on whatever day.
    if (count($scheduled) === 1 && count($this->wanted) === 1 && $this->added && !reset($scheduled)->cancelled) {
      return [array_key_first($scheduled) => array_key_first($this->added)];
    }
    $old = $kept = $new = $targets = [];
    foreach ($occurrences as $id => $occurrence) {
      $slot = new Slot($occurrence->scheduled ?? $occurrence->dates, $this->oldZone);
      if ($this->isWanted($occurrence)) {
        $kept[$slot->day][$id] = $slot;
      }
      else {
        $old[$slot->day][$id] = $slot;
      }
    }
    foreach ($this->added as $key => $dates) {
      $slot = new Slot($dates, $this->newZone);
      $new[$slot->day][$key] = $slot;
    }
    foreach (array_intersect_key($old, $new) as $day => $slots) {
      $targets += (new DayPairing($occurrences, $slots, $kept[$day] ?? [], $new[$day]))->targets;
    }
    return $targets;
  }

  /**
   * Tells whether the new schedule has an occurrence as it is, or as it was.
   */
  private function isWanted(Occurrence $occurrence): bool {
    return isset($this->wanted[Occurrence::key($occurrence->dates)])
      || ($occurrence->scheduled !== NULL && isset($this->wanted[Occurrence::key($occurrence->scheduled)]));
  }

  /**
   * Returns the fate of an occurrence.
   */
  private function fate(Occurrence $occurrence, bool $has_target, bool $has_candidate): string {
    return match (TRUE) {
      $has_target && $occurrence->cancelled => self::KEPT,
      $has_target => $occurrence->isOnSchedule() ? self::MOVED : self::LOST,
      $has_candidate && $occurrence->holdsSomething() => self::UNCLEAR,
      $occurrence->scheduled === NULL || $this->isWanted($occurrence) => self::KEPT,
      default => self::LOST,
    };
  }

}
