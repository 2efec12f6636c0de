"""What the climbs build on: a trend, the calendar, and the effects of many labels."""
