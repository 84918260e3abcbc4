"""The forms for studies and settings, which several pages share."""
