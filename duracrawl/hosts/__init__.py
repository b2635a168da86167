"""What a host asks for and can bear: politeness, robots.txt and outages."""
