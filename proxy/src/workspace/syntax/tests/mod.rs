mod differential;
mod reading;
