<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Schedule;

/**
 * A daily, weekly or monthly recurrence, in wall-clock time.
 */
final class Rule {

  public const FREQUENCIES = ['daily', 'weekly', 'monthly'];

  public const DAYS = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];

  public const WEEKS = ['first', 'second', 'third', 'fourth', 'last'];

  /**
   * Constructs a rule.
   *
   * @param string $frequency
   *   One of FREQUENCIES.
   * @param string $startDate
   *   The first possible day, as YYYY-MM-DD.
   * @param string $endDate
   *   The last possible day, as YYYY-MM-DD.
   * @param string $time
   *   The start of each occurrence, as HH:MM.
   * @param int $minutes
   *   The length of each occurrence, in elapsed minutes.
   * @param string[] $days
   *   Some of DAYS, or none for any.
   * @param string[] $weeks
   *   Some of WEEKS, or none for any.
   * @param int[] $daysOfMonth
   *   Days of the month, -1 being the last, or none for any.
   */
  public function __construct(
    public readonly string $frequency,
    public readonly string $startDate,
    public readonly string $endDate,
    public readonly string $time,
    public readonly int $minutes,
    public readonly array $days = [],
    public readonly array $weeks = [],
    public readonly array $daysOfMonth = [],
  ) {}

  /**
   * Yields each occurrence in a time zone.
   *
   * @return \Generator<array{\DateTimeImmutable, \DateTimeImmutable}>
   *   Start and end, in order.
   */
  public function occurrences(\DateTimeZone $zone): \Generator {
    // Days are counted in UTC, where each has 24 hours.
    $utc = new \DateTimeZone('UTC');
    $last = new \DateTimeImmutable($this->endDate, $utc);
    for ($day = new \DateTimeImmutable($this->startDate, $utc); $day <= $last; $day = $day->modify('+1 day')) {
      if ($this->fallsOn($day)) {
        $start = $this->resolve($day->modify($this->time), $zone);
        yield [$start, $start->modify("+$this->minutes minutes")];
      }
    }
  }

  /**
   * Returns the rule in the API's shape.
   */
  public function toArray(): array {
    return array_filter([
      'frequency' => $this->frequency,
      'start_date' => $this->startDate,
      'end_date' => $this->endDate,
      'time' => $this->time,
      'duration_minutes' => $this->minutes,
      'days' => $this->days,
      'weeks' => $this->weeks,
      'days_of_month' => $this->daysOfMonth,
    ], static fn (mixed $value): bool => $value !== []);
  }

  /**
   * Finds the instant at which a zone's clocks show a time, given as if UTC.
   *
   * As in RFC 5545, a repeated time means the first, and a skipped time is read
   * with the offset from before the change. PHP's own choice varies by zone.
   */
  private function resolve(\DateTimeImmutable $clock, \DateTimeZone $zone): \DateTimeImmutable {
    $before = $zone->getOffset($clock->modify('-1 day'));
    $after = $zone->getOffset($clock->modify('+1 day'));
    $at = static fn (int $offset): \DateTimeImmutable => $clock->setTimestamp($clock->getTimestamp() - $offset);
    return $zone->getOffset($at($before)) !== $before && $zone->getOffset($at($after)) === $after ? $at($after) : $at($before);
  }

  /**
   * Tells whether there is an occurrence on a day.
   */
  private function fallsOn(\DateTimeImmutable $day): bool {
    $date = (int) $day->format('j');
    $days_left = (int) $day->format('t') - $date;
    $weeks = array_slice(['first', 'second', 'third', 'fourth'], intdiv($date - 1, 7), 1);
    if ($days_left < 7) {
      $weeks[] = 'last';
    }
    return (!$this->days || in_array(strtolower($day->format('l')), $this->days, TRUE))
      && (!$this->weeks || array_intersect($weeks, $this->weeks))
      && (!$this->daysOfMonth || array_intersect([$date, -1 - $days_left], $this->daysOfMonth));
  }

}
