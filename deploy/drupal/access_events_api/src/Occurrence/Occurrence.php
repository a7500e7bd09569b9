<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Occurrence;

use Drupal\recurring_events\Entity\EventInstance;

/**
 * One date of a series, with what visitors and staff have attached to it.
 */
final class Occurrence {

  /**
   * Constructs an occurrence.
   *
   * @param array{\DateTimeImmutable, \DateTimeImmutable} $dates
   *   Its start and end, which staff may have changed.
   * @param array{\DateTimeImmutable, \DateTimeImmutable}|null $scheduled
   *   The start and end that the schedule gives it, or NULL if it has none.
   * @param \Drupal\recurring_events\Entity\EventInstance|null $instance
   *   Its entity, or NULL if staff deleted that.
   * @param int[] $registrants
   *   The IDs of its registrants, those on the waiting list included.
   * @param bool $edited
   *   Whether staff changed its dates or content.
   * @param bool $cancelled
   *   Whether staff deleted or unpublished it.
   */
  public function __construct(
    public readonly array $dates,
    public readonly ?array $scheduled,
    public readonly ?EventInstance $instance,
    public readonly array $registrants,
    public readonly bool $edited,
    public readonly bool $cancelled,
  ) {}

  /**
   * Returns a string that is the same for the same start and end.
   */
  public static function key(array $dates): string {
    return $dates[0]->getTimestamp() . '-' . $dates[1]->getTimestamp();
  }

  /**
   * Tells whether it has anything that the schedule cannot make again.
   */
  public function holdsSomething(): bool {
    return $this->registrants || $this->edited || $this->cancelled;
  }

  /**
   * Tells whether it is at the time that the schedule gives it.
   */
  public function isOnSchedule(): bool {
    return $this->scheduled !== NULL && self::key($this->scheduled) === self::key($this->dates);
  }

}
