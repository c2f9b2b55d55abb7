"""What writes cues, recalls, bank updates, reminders and summaries."""
