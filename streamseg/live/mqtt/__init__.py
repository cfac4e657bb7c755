"""The MQTT service: connection -> worker -> journal -> connection."""
