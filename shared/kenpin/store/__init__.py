"""Tables, migrations and image storage."""
