<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Occurrence;

/**
 * A start and an end in wall-clock time, which a change of zone leaves alone.
 */
final class Slot {

  /**
   * The day of the start, as Y-m-d.
   */
  public readonly string $day;

  /**
   * The start, in wall-clock seconds.
   */
  public readonly int $start;

  /**
   * The end, in wall-clock seconds.
   */
  private readonly int $end;

  public function __construct(array $dates, \DateTimeZone $zone) {
    $offset = $zone->getOffset($dates[0]);
    $this->start = $dates[0]->getTimestamp() + $offset;
    $this->end = $dates[1]->getTimestamp() + $offset;
    $this->day = gmdate('Y-m-d', $this->start);
  }

  /**
   * Tells whether the two have some time in common.
   */
  public function overlaps(self $other): bool {
    return $this->start < $other->end && $other->start < $this->end;
  }

  /**
   * Returns the key of the best match, or NULL if there is a tie or none.
   *
   * An overlap counts first, and then the nearer start.
   *
   * @param self[] $others
   *   The slots to choose from.
   */
  public function nearest(array $others): int|string|null {
    $distances = array_map(fn (self $other): array => [!$this->overlaps($other), abs($this->start - $other->start)], $others);
    $best = $distances ? array_keys($distances, min($distances), TRUE) : [];
    return count($best) === 1 ? $best[0] : NULL;
  }

}
