"""Times each public class, function and command against a baseline."""
