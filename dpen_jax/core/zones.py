"""Named sets of gaze zones. Left and right are the driver's own."""

CABIN_ZONES = ("forward", "left", "right", "rearview", "speedometer", "center_stack", "lap", "eyes_closed")
# Vora, Rangesh and Trivedi have no lap zone.
PAPER_ZONES = tuple(zone for zone in CABIN_ZONES if zone != "lap")
ZONE_PRESETS = {"cabin": CABIN_ZONES, "paper": PAPER_ZONES}
