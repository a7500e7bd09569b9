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
    $scheduled = 0;
    foreach ($occurrences as $occurrence) {
      unset($this->added[Occurrence::key($occurrence->dates)]);
      if ($occurrence->scheduled !== NULL) {
        unset($this->added[Occurrence::key($occurrence->scheduled)]);
        $scheduled++;
      }
    }
    $is_single = $scheduled === 1 && count($wanted) === 1;
    $this->fates = array_map(fn (Occurrence $one): array => [$one, ...$this->decide($one, $is_single)], $occurrences);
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
   * Returns the occurrences whose registrations or edits the change would lose.
   *
   * @return \Drupal\access_events_api\Occurrence\Occurrence[]
   *   Those that still take place. A cancelled one can stay as it is.
   */
  public function obstacles(): array {
    $lost = array_column(array_filter($this->fates, static fn (array $entry): bool => $entry[1] === self::LOST), 0);
    return array_filter($lost, static fn (Occurrence $one): bool => $one->holdsSomething() && !$one->cancelled);
  }

  /**
   * Returns the fate of an occurrence, and its new dates if it moves.
   */
  private function decide(Occurrence $occurrence, bool $is_single): array {
    $scheduled = $occurrence->scheduled;
    if ($scheduled === NULL || isset($this->wanted[Occurrence::key($scheduled)]) || isset($this->wanted[Occurrence::key($occurrence->dates)])) {
      return [self::KEPT, NULL];
    }
    $day = $scheduled[0]->setTimezone($this->oldZone)->format('Y-m-d');
    foreach ($this->added as $key => $dates) {
      // A one-off event is the same event on whatever day.
      if (($is_single && !$occurrence->cancelled) || $dates[0]->setTimezone($this->newZone)->format('Y-m-d') === $day) {
        unset($this->added[$key]);
        return match (TRUE) {
          $occurrence->cancelled => [self::KEPT, NULL],
          $occurrence->isOnSchedule() => [self::MOVED, $dates],
          default => [self::LOST, NULL],
        };
      }
    }
    return [self::LOST, NULL];
  }

}
