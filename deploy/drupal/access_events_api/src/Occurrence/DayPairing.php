<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Occurrence;

/**
 * Pairs the occurrences of one day with the day's new times.
 */
final class DayPairing {

  /**
   * The key of each occurrence's new time, or NULL where that is unclear.
   *
   * An occurrence that has no new time is left out.
   */
  public readonly array $targets;

  /**
   * Works out the pairs.
   *
   * @param \Drupal\access_events_api\Occurrence\Occurrence[] $occurrences
   *   The occurrences of the series. The next two arrays use its keys.
   * @param \Drupal\access_events_api\Occurrence\Slot[] $old
   *   The day's occurrences that are not in the new schedule.
   * @param \Drupal\access_events_api\Occurrence\Slot[] $kept
   *   Those that are.
   * @param \Drupal\access_events_api\Occurrence\Slot[] $new
   *   The day's new times, by Occurrence::key().
   */
  public function __construct(
    private readonly array $occurrences,
    private readonly array $old,
    private readonly array $kept,
    private readonly array $new,
  ) {
    $scheduled = array_filter($old, static fn (int $id): bool => $occurrences[$id]->scheduled !== NULL, ARRAY_FILTER_USE_KEY);
    $pairs = self::pair($scheduled, $new);
    $targets = [];
    foreach ($pairs as $id => $key) {
      $targets[$id] = $key !== NULL && $this->isClear($id, $pairs) ? $key : NULL;
    }

    // An instance outside the schedule competes only for the times left over.
    $left = array_diff_key($new, array_flip(array_filter($pairs)));
    $is_new_day = !$scheduled && !$kept;
    $claimants = [];
    foreach (array_diff_key($old, $scheduled) as $id => $slot) {
      $was_scheduled = $occurrences[$id]->cancelled || !$occurrences[$id]->edited;
      if (($is_new_day && $was_scheduled) || array_filter($left, $slot->overlaps(...))) {
        $claimants[$id] = $slot;
      }
    }
    foreach (self::pair($claimants, $left) as $id => $key) {
      $targets[$id] = $occurrences[$id]->cancelled ? $key : NULL;
    }
    $this->targets = $targets;
  }

  /**
   * Pairs slots that are each other's best match. A tie gives NULL.
   */
  private static function pair(array $old, array $new): array {
    foreach ($old as $id => $slot) {
      $key = $slot->nearest($new);
      if ($key !== NULL && $new[$key]->nearest($old) === $id) {
        unset($old[$id], $new[$key]);
        return [$id => $key] + self::pair($old, $new);
      }
    }
    return $new ? array_fill_keys(array_keys($old), NULL) : [];
  }

  /**
   * Tells whether an occurrence's pair is the only sensible reading.
   */
  private function isClear(int $id, array $pairs): bool {
    [$from, $to] = [$this->old[$id], $this->new[$pairs[$id]]];
    $overlaps = $from->overlaps($to);
    foreach ($this->old + $this->kept as $other_id => $other) {
      $occurrence = $this->occurrences[$other_id];
      $is_kept = isset($this->kept[$other_id]);
      if ($other_id === $id || $occurrence->scheduled === NULL) {
        continue;
      }
      $other_to = $is_kept ? $other : $this->new[$pairs[$other_id] ?? ''] ?? NULL;
      // Authors do not see cancelled occurrences, so the time may be meant for
      // the live one, or as an addition to it.
      if ($this->occurrences[$id]->cancelled && !$occurrence->cancelled && ($other_to === NULL || ($is_kept && !$overlaps))) {
        return FALSE;
      }
      $changes_order = $other_to !== NULL && ($from->start < $other->start) !== ($to->start < $other_to->start);
      if ($changes_order && !$overlaps) {
        return FALSE;
      }
    }
    return TRUE;
  }

}
