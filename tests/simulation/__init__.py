"""The real function under seeded faults, on a simulated clock, mapping, DynamoDB, SQS, S3 and Airflow."""
