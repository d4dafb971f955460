"""The ways in which a build comes to Kernshard, and what they keep between builds."""
