"""What Headrace is compared with. Each handler runs under awslambdaric, as Headrace does."""
