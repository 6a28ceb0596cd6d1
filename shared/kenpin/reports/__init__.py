"""Stand-alone HTML reports, and the charts and overlays that pages share with them."""
