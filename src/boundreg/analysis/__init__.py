"""Questions put to a fit: functions of a model and its estimate, whatever the method."""
