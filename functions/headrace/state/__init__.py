"""What the function keeps in DynamoDB and S3."""
