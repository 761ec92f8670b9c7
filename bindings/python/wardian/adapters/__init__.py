"""One module for each agent framework. Each needs the extra of its name."""
