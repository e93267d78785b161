"""Speaker enrolment."""
