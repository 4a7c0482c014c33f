/* What `soft-ub exec`, its preloaded library and the URMA provider agree on. */
#ifndef UBTOOLS_DATAPATH_SOFT_DEVICE_H
#define UBTOOLS_DATAPATH_SOFT_DEVICE_H

#define SOFT_PROVIDER "softub"
#define SOFT_DEVICE "softub0"
#define SOFT_ADDRESS_VARIABLE "SOFT_UB_ADDRESS"
#define SOFT_PORT_VARIABLE "SOFT_UB_PORT"
/* It holds preload.so, the provider in urma/, and the device's sysfs files in class/. */
#define SOFT_FOLDER_VARIABLE "SOFT_UB_FOLDER"

#endif
