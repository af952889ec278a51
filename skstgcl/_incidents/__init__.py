"""Which services and metrics are to blame, and how alarms join into incidents."""
