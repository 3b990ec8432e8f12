"""AWS and Airflow in memory, on a simulated clock, for the real function to run against."""
