//! State beyond its budget.
