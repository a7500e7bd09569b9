<?php

declare(strict_types=1);

namespace Drupal\access_events_api\Occurrence;

use Drupal\access_events_api\Schedule\ScheduleStorage;
use Drupal\Core\Datetime\DrupalDateTime;
use Drupal\Core\Extension\ModuleHandlerInterface;
use Drupal\Core\Field\FieldTypePluginManagerInterface;
use Drupal\Core\Messenger\MessengerInterface;
use Drupal\recurring_events\Entity\EventSeries;
use Drupal\recurring_events\EventCreationService;

/**
 * Expands the schedule of a series to its dates.
 */
final class ScheduledDates {

  public function __construct(
    private readonly ScheduleStorage $schedules,
    private readonly EventCreationService $creation,
    private readonly FieldTypePluginManagerInterface $fieldTypes,
    private readonly ModuleHandlerInterface $moduleHandler,
    private readonly MessengerInterface $messenger,
  ) {}

  /**
   * Converts a start and an end to the form that Recurring Events takes.
   */
  public static function forCreation(array $dates): array {
    return [
      'start_date' => DrupalDateTime::createFromTimestamp($dates[0]->getTimestamp(), 'UTC'),
      'end_date' => DrupalDateTime::createFromTimestamp($dates[1]->getTimestamp(), 'UTC'),
    ];
  }

  /**
   * Returns each start and end that the site allows, by Occurrence::key().
   */
  public function of(EventSeries $series): array {
    $dates = $this->inOwnZone($series);
    if (!$dates && !in_array($series->getRecurType(), ['custom', NULL], TRUE)) {
      $class = $this->fieldTypes->getDefinition($series->getRecurType())['class'];
      $dates = $class::calculateInstances($this->creation->convertEntityConfigToArray($series));
    }
    // This applies excluded dates, and reports each in a message.
    $messages = $this->messenger->deleteByType(MessengerInterface::TYPE_STATUS);
    $this->moduleHandler->alter('recurring_events_event_instances_pre_create', $dates, $series);
    $this->messenger->deleteByType(MessengerInterface::TYPE_STATUS);
    array_map($this->messenger->addStatus(...), $messages);

    $found = [];
    foreach ($dates as ['start_date' => $start, 'end_date' => $end]) {
      $pair = [new \DateTimeImmutable('@' . $start->getTimestamp()), new \DateTimeImmutable('@' . $end->getTimestamp())];
      $found[Occurrence::key($pair)] = $pair;
    }
    return $found;
  }

  /**
   * Expands a schedule in the event's time zone, not that of whoever saves.
   *
   * @return array
   *   Dates as Recurring Events takes them. None for a yearly or consecutive
   *   rule, which only its own form can make.
   */
  public function inOwnZone(EventSeries $series): array {
    $schedule = $this->schedules->read($series);
    $dates = [];
    foreach ($schedule->rule?->occurrences($schedule->zone) ?? $schedule->dates as $pair) {
      $dates[$pair[0]->format('r')] = self::forCreation($pair);
    }
    return $dates;
  }

}
