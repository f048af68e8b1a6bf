"""What oddspot says of one input."""

from oddspot.result.evidence import Evidence, Matches
from oddspot.result.findings import Finding
from oddspot.result.regions import Region
from oddspot.result.result import Result, Verdict, Zone, ZoneScore, checked_threshold

__all__ = ["Evidence", "Finding", "Matches", "Region", "Result", "Verdict", "Zone", "ZoneScore", "checked_threshold"]
