"""Everything with I/O or a clock: the pipe, asyncio iteration and MQTT."""
