<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Schedule;

/**
 * When an event takes place: a rule or a list of dates, in a time zone.
 */
final class Schedule {

  /**
   * Constructs a schedule.
   *
   * @param \DateTimeZone $zone
   *   The event's time zone.
   * @param \Drupal\access_events_api\Schedule\Rule|null $rule
   *   The rule, or NULL for a list of dates.
   * @param array<array{\DateTimeImmutable, \DateTimeImmutable}> $dates
   *   Each start and end, when there is no rule.
   */
  public function __construct(
    public readonly \DateTimeZone $zone,
    public readonly ?Rule $rule,
    public readonly array $dates = [],
  ) {}

  /**
   * Returns the schedule in the API's shape.
   */
  public function toArray(): array {
    return ['timezone' => $this->zone->getName()]
      + ($this->rule ? ['rule' => $this->rule->toArray()] : ['dates' => $this->format($this->dates)]);
  }

  /**
   * Writes pairs of start and end as RFC 3339 in the schedule's time zone.
   */
  public function format(array $dates): array {
    return array_map(fn (array $date): array => [
      'start' => $date[0]->setTimezone($this->zone)->format(DATE_RFC3339),
      'end' => $date[1]->setTimezone($this->zone)->format(DATE_RFC3339),
    ], $dates);
  }

}
