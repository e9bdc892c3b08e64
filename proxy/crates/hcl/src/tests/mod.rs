mod differential;
mod outline;
mod reading;
