"""What happened: events, their fold into state, and the Postgres store that keeps both."""
