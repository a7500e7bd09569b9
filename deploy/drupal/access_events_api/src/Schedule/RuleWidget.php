<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Schedule;

use Drupal\Component\Utility\NestedArray;
use Drupal\Core\StringTranslation\TranslatableMarkup;

/**
 * Lets the site's event form show any rule that the API accepts.
 *
 * The form offers fixed lists of times and durations. With a stored value that
 * is not listed, saving the form would silently move the event.
 */
final class RuleWidget {

  /**
   * Adds the stored times and duration to their lists.
   */
  public static function offerStoredValues(array &$element): void {
    foreach ([['time'], ['end_time', 'time']] as $path) {
      $select = NestedArray::getValue($element, $path);
      if (isset($select['#options']) && !empty($select['#default_value'])) {
        $time = $select['#default_value'];
        NestedArray::setValue($element, [...$path, '#options', $time], $select['#options'][$time] ?? strtoupper($time));
      }
    }
    $seconds = (int) ($element['duration']['#default_value'] ?? 0);
    if ($seconds && isset($element['duration']['#options'])) {
      $label = new TranslatableMarkup('@count minutes', ['@count' => intdiv($seconds, 60)]);
      $element['duration']['#options'] += [$seconds => $label];
    }
  }

}
